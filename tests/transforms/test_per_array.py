import numpy as np
import pytest
from gymnasium import spaces

from canter.errors import InputError
from canter.transforms.chain import Chain
from canter.transforms.episodes import FrameStack
from canter.transforms.images import Resize


@pytest.mark.parametrize("last", [FrameStack(frames=1_024), Resize(height=4_096, width=4_096)])
def test_an_array_past_the_limit_is_refused_before_it_is_made(last):
    image = spaces.Box(0, 255, (32, 32, 3), np.uint8)
    with pytest.raises(InputError, match="past the limit of 16,777,216 values"):
        Chain([FrameStack(frames=64), last], image, spaces.Discrete(2))
