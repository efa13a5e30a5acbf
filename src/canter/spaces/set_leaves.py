"""Finding the padded sets in an observation space."""

from gymnasium import Space

from canter.spaces.leaves import Leaf, leaves
from canter.spaces.sets import ITEMS, PRESENT, is_set
from canter.spaces.trees import at


def sets_in(space: Space) -> list[tuple[Leaf, list[Leaf]]]:
    """Return each set's flags of presence, with the leaves of its items."""
    found = []
    for leaf in leaves(space):
        if leaf.path[-1:] == (PRESENT,) and is_set(own := at(space, leaf.path[:-1])):
            items = leaves(own[ITEMS], (*leaf.path[:-1], ITEMS))
            if all(x.shape[: len(leaf.shape)] == leaf.shape for x in items):
                found.append((leaf, items))
    return found
