"""AWS RoboMaker's house and warehouse (MIT-0) as a Gazebo world, with their real geometry."""

import math
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import SubElement

import cv2
import numpy as np
import trimesh

from ros_ppo.navigation.floor import clearance, distance_field
from ros_ppo.navigation.maps import Map
from ros_ppo.navigation.planner import lengths
from ros_ppo.navigation.routes import Routes
from ros_ppo.robot.body import body_of
from ros_ppo.sim.gazebo.building import write_world

_CELL, _LOWEST = (
    0.01,
    0.03,
)  # Metres: of the geometry's grid, and of what a robot cannot drive over.
_TRIP, _SPARE = (3.0, 6.0), 0.1


def _matrix(pose):
    values = [float(word) for word in (pose or "0 0 0 0 0 0").split()]
    return trimesh.transformations.compose_matrix(translate=values[:3], angles=values[3:])


class World:
    """`path` is a `.world` file in the repository's `worlds` folder."""

    def __init__(self, path, settings):
        self._settings, self._source = settings, ElementTree.parse(path).find("world")
        self._visuals = list(self._read(Path(path).resolve().parents[1] / "models"))
        parts = []
        for file, matrix, scale in self._visuals:
            scene = trimesh.load(file, force="scene", ignore_broken=True)
            unit = ElementTree.parse(file).find(".//{*}unit")
            metres = float(unit.get("meter", 1)) if unit is not None else 1.0
            corners = scene.to_mesh().triangles * metres * scale
            parts.append(corners @ matrix[:3, :3].T + matrix[:3, 3])
        self._triangles = np.concatenate(parts)
        self._floor = self._floor_height()
        self.solid = self._slice(self._floor + _LOWEST, self._floor + settings.robot.height)
        self._field, self._radius = distance_field(self.solid), body_of(settings.robot).radius

    def touches(self, x, y):
        return clearance(self._field, x, y) < self._radius

    def trips(self, seed):
        """Yield a starting pose, a goal, and the metres of a way with room to spare."""
        routes = Routes(self.solid, self._radius + _SPARE, self._settings.episode.goal_radius)
        rng, places = np.random.default_rng(seed), routes.places
        while True:
            start, goal = places.draw(rng, int(places.areas.argmax()), 2)
            in_the_way = any(self.touches(*point) for point in np.linspace(start, goal, 200))
            if in_the_way and math.dist(start, goal) < _TRIP[1]:
                path = routes.planner.path(start, goal)
                if path is not None and _TRIP[0] <= (metres := lengths(path)[-1]) <= _TRIP[1]:
                    yield (*start, rng.uniform(-math.pi, math.pi)), goal, metres

    def write(self, folder):
        """Write it as one static model that is only seen, with the described robot on a plane."""
        tree = ElementTree.parse(path := write_world(None, self._settings, Path(folder)))
        world = tree.find("world")
        for part in [*world.findall("model"), *world.findall("light"), world.find("scene")]:
            if part.get("name") == "floor":
                part.find("link").remove(part.find("link/visual"))
                part.find(".//plane/size").text = "100 100"
            elif part.get("name") != "robot":
                world.remove(part)
        world.extend([*self._source.findall("light"), *self._source.findall("scene")])
        for shadows in world.iter("cast_shadows"):  # Both worlds turn shadows off, or have none.
            shadows.text = "false"
        model = SubElement(world, "model", name="building")
        SubElement(model, "static").text = "true"
        SubElement(model, "pose").text = f"0 0 {-self._floor} 0 0 0"
        link = SubElement(model, "link", name="link")
        for number, (file, matrix, scale) in enumerate(self._visuals):
            visual = SubElement(link, "visual", name=f"part_{number}")
            pose = *matrix[:3, 3], *trimesh.transformations.euler_from_matrix(matrix)
            SubElement(visual, "pose").text = " ".join(map(str, pose))
            mesh = SubElement(SubElement(visual, "geometry"), "mesh")
            SubElement(mesh, "uri").text = str(file)
            SubElement(mesh, "scale").text = " ".join(map(str, scale))
        tree.write(path)
        return path

    def _read(self, models):
        for model in self._source.findall("model"):
            name = model.findtext("include/uri", "").removeprefix("model://")
            if not (models / name / "model.sdf").is_file():
                continue
            for link in ElementTree.parse(models / name / "model.sdf").iter("link"):
                for visual in link.findall("visual[geometry]"):
                    if uri := visual.findtext("geometry/mesh/uri"):
                        poses = [_matrix(each.findtext("pose")) for each in (model, link, visual)]
                        scale = np.array(
                            visual.findtext("geometry/mesh/scale", "1 1 1").split(), float
                        )
                        file = models / uri.partition("://")[2].removeprefix("models/")
                        yield file, np.linalg.multi_dot(poses), scale

    def _floor_height(self):
        """Return the height near 0 at which most area faces upwards."""
        heights, sides = self._triangles[..., 2].mean(1), np.diff(self._triangles, axis=1)
        upwards = np.cross(sides[:, 0], sides[:, 1])[:, 2].clip(0) * (np.abs(heights) < 0.1)
        areas, edges = np.histogram(heights, 100, (-0.1, 0.1), weights=upwards)
        return float(edges[areas.argmax() + 1])

    def _slice(self, bottom, top):
        """Return a map of everything between two heights, with what lies outside made solid."""
        vertices = self._triangles.reshape(-1, 3)
        faces = np.arange(len(vertices)).reshape(-1, 3)
        for height, way in ((bottom, 1), (top, -1)):
            cut = trimesh.intersections.slice_faces_plane(
                vertices, faces, (0, 0, way), (0, 0, height)
            )
            vertices, faces = cut[:2]
        low = vertices[:, :2].min(0)
        cells = ((vertices[faces][..., :2] - low) / _CELL).astype(np.int32)
        free = np.ones(cells.max((0, 1))[::-1] + 1, np.uint8)
        for triangle in cells:
            cv2.fillConvexPoly(free, triangle, 0)
        return Map.of_floor(free.astype(bool), _CELL, (*low, 0.0))
