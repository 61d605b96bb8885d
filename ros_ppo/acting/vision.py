"""The network that computes ranges from a colour camera, and how a policy file stores it."""

from __future__ import annotations

import onnx
import onnx.compose
import onnx.utils
from pydantic import TypeAdapter, ValidationError

from ros_ppo.acting.sessions import open_session
from ros_ppo.errors import RosPpoError
from ros_ppo.settings.view import PREFIX, VIEW_KEY, View
from ros_ppo.spec import Array

INPUT, OUTPUT = f"{PREFIX}view", f"{PREFIX}ranges"


class Vision:
    """Takes `[batch, height, width, 3]` views, and gives ranges divided by the camera's height."""

    def __init__(self, model: bytes) -> None:
        self._session = open_session(model)
        try:
            text = self._session.get_modelmeta().custom_metadata_map[VIEW_KEY]
            self.view = TypeAdapter(View).validate_json(text)
        except ValidationError:
            raise RosPpoError(f"the model's {VIEW_KEY} is damaged: export it again") from None

    def __call__(self, views: Array) -> Array:
        ranges: Array = self._session.run([OUTPUT], {INPUT: views})[0]
        return ranges


def joined(actor: bytes, vision: bytes) -> bytes:
    """Return one model with the inputs and outputs of both."""
    parts = onnx.load_from_string(actor), onnx.load_from_string(vision)
    return onnx.compose.merge_models(*parts, io_map=[]).SerializeToString()


def separated(model: bytes) -> tuple[bytes, bytes]:
    """Return the actor and the vision network of a `joined` model, since two nodes run them."""
    whole = onnx.load_from_string(model)
    ends = [[each.name for each in side] for side in (whole.graph.input, whole.graph.output)]
    extractor = onnx.utils.Extractor(whole)
    actor = extractor.extract_model(
        *([n for n in side if not n.startswith(PREFIX)] for side in ends)
    )
    vision = extractor.extract_model([INPUT], [OUTPUT])
    for part in (actor, vision):
        part.metadata_props.extend(whole.metadata_props)
    return actor.SerializeToString(), vision.SerializeToString()
