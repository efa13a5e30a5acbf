from tests.envs.samples import Counter


class Bonus(Counter):
    """Reads its attribute only as its one long episode starts."""

    bonus = 0

    def __init__(self):
        super().__init__(length=1_000)

    def reset(self, *, seed=None, options=None):
        self.bonus_at_reset = self.bonus
        return super().reset(seed=seed)
