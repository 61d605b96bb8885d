"""What all groups of parameters share."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


class Group(BaseModel):
    """Parameters with a common prefix. The docstring under each one is its description."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )


def _number_as_typed(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    if isinstance(value, str):  # YAML 1.1 reads 1e6 as text.
        try:
            return float(value)
        except ValueError:
            raise ValueError("expected a number") from None
    return value


Real = Annotated[float, BeforeValidator(_number_as_typed)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_number_as_typed)]
NonNegative = Annotated[float, Field(ge=0), BeforeValidator(_number_as_typed)]
Fraction = Annotated[float, Field(ge=0, le=1), BeforeValidator(_number_as_typed)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_number_as_typed)]
CountOrZero = Annotated[int, Field(ge=0), BeforeValidator(_number_as_typed)]
# These sizes allocate memory, so they have limits, each far above real use.
Steps = Annotated[Count, Field(le=10_000_000)]
Width = Annotated[Count, Field(le=8192)]
Area = tuple[Real, Real, Real, Real]
