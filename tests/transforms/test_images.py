import numpy as np
import pytest
from gymnasium import spaces

from canter.errors import InputError
from canter.transforms.images import Crop, GreyScale, Resize
from tests.transforms.rollouts import box, chain_of, observe


def pixels(*shape):
    return spaces.Box(0, 255, shape, np.uint8, seed=0)


def test_grey_scale_weighs_the_colours_in_either_layout():
    image = np.uint8([[[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 255], [0, 0, 0]]])
    last = chain_of(GreyScale(), obs=pixels(1, 5, 3))
    first = chain_of(GreyScale(keep_axis=True), obs=pixels(3, 1, 5))
    assert observe(last, image).obs.tolist() == [[76, 150, 29, 255, 0]]
    assert observe(first, np.moveaxis(image, -1, 0)).obs.tolist() == [[[76, 150, 29, 255, 0]]]
    assert (last.observation_space, first.observation_space) == (pixels(1, 5), pixels(1, 1, 5))


@pytest.mark.parametrize(("height", "width"), [(4, 5), (3, 2), (13, 25), (1, 1)])
def test_resize_takes_the_mean_of_the_area_covered(height, width):
    space = pixels(8, 10, 3)
    image = space.sample()
    fine = image.repeat(height, 0).repeat(width, 1)
    means = fine.reshape(height, 8, width, 10, 3).mean((1, 3))
    resize = Resize(height=height, width=width)
    chain = chain_of(resize, obs=space)
    assert chain.observation_space == pixels(height, width, 3)
    np.testing.assert_array_equal(observe(chain, image).obs, np.floor(means + 0.5))
    floats = chain_of(resize, obs=box(8, 10, 3))
    np.testing.assert_allclose(observe(floats, image.astype(np.float32)).obs, means, rtol=1e-5)
    assert floats.observation_space == box(height, width, 3)


def test_crop_is_centred_unless_placed_and_keeps_stacked_frames():
    image = np.arange(50, dtype=np.uint8).reshape(2, 5, 5)
    centred = chain_of(Crop(height=1, width=3), obs=pixels(2, 5, 5))
    placed = chain_of(Crop(height=1, width=2, top=4, left=0), obs=pixels(2, 5, 5))
    assert observe(centred, image).obs.tolist() == [[[11, 12, 13]], [[36, 37, 38]]]
    assert observe(placed, image).obs.tolist() == [[[20, 21]], [[45, 46]]]


def test_a_matrix_beside_a_camera_is_not_taken_for_an_image():
    space = spaces.Dict(camera=pixels(6, 6), joints=box(6, 6))
    changed = chain_of(Resize(height=2, width=2), obs=space).observation_space
    assert changed == spaces.Dict(camera=pixels(2, 2), joints=box(6, 6))


@pytest.mark.parametrize(
    ("transform", "space", "message"),
    [
        (GreyScale(), pixels(8, 8), "needs a colour image"),
        (Resize(height=2, width=2), box(4), "needs an image"),
        (Crop(height=4, width=4, left=5), pixels(8, 8), "over 9 columns, but obs has 8"),
        (Crop(height=9, width=4), pixels(8, 8), "over 9 rows, but obs has 8"),
    ],
)
def test_what_is_no_such_image_is_refused(transform, space, message):
    with pytest.raises(InputError, match=message):
        chain_of(transform, obs=space)
