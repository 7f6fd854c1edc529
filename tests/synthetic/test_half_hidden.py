import numpy as np

from roadsight.perception.disparity import in_right_view
from roadsight.synthetic.demo import RIG
from roadsight.synthetic.insert import insert_obstacles
from roadsight.synthetic.obstacles import Props


def test_what_is_nearer_stays_in_front_in_both_views(street, rng):
    spots = np.array([(x, 1.65, z) for x in np.arange(-5, 5, 0.2) for z in range(19, 28)])
    views = [street.left.copy(), street.right.copy()]
    (box,) = insert_obstacles(views, RIG, spots, street.boxes, 1, rng, Props(), street.depth, half_hidden=True)
    left, top, right, bottom = np.rint(box.box2d).astype(int)
    nearer, disparity = street.depth < box.center[2] - 2.5, RIG.disparity_at(street.depth)
    assert 0.2 < nearer[top:bottom, left:right].mean() < 0.7
    assert (views[0] != street.left)[top:bottom, left:right].mean() > 0.1
    assert (views[1] != street.right).any()
    v, u = np.nonzero(nearer & in_right_view(disparity))
    assert np.array_equal(views[0][v, u], street.left[v, u])
    u = np.rint(u - disparity[v, u]).astype(int)
    assert np.array_equal(views[1][v, u], street.right[v, u])
