import numpy as np
import pytest

from roadsight.synthetic.mesh import Material, rod
from roadsight.synthetic.people import bicycle, cyclist, pedestrian


def test_a_rod_keeps_its_radius_around_any_line(rng):
    for start, end in [*rng.normal(size=(20, 2, 3)), *(((0, 0, 0), axis) for axis in np.eye(3))]:
        length = np.linalg.norm(along := np.subtract(end, start))
        points = rod(start, end, (0.1, 0.1), Material(0, 0, 0)).corners.reshape(-1, 3) - start
        assert np.linalg.norm(np.cross(points, along), axis=1).max() == pytest.approx(0.1 * length)
        assert np.percentile(points @ along / length, (0, 100)) == pytest.approx((-0.05, length + 0.05))


@pytest.mark.parametrize(
    ("shape", "usual_m"),  # the medians of KITTI's labels, with a pedestrian's length as one stride; a town bicycle
    [(pedestrian, (0.6, 0.63, 1.78)), (cyclist, (1.74, 0.57, 1.73)), (bicycle, (1.8, 0.55, 1.05))],
)
def test_people_and_bicycles_are_life_size_and_stand_on_the_ground(shape, usual_m, rng):
    meshes = [shape(rng) for _ in range(15)]
    assert np.median([mesh.size for mesh in meshes], axis=0) == pytest.approx(usual_m, abs=0.15)
    assert all(mesh.bounds[1][1] == pytest.approx(0) and np.isfinite(mesh.normals).all() for mesh in meshes)
