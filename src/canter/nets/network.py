"""The `network` section of an algorithm's settings."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator

from canter.errors import nearest
from canter.settings import Needs, Settings, class_name, find_part

IMAGE_ENCODERS = ("nature", "impala", "small", "flat")


class Network(Settings):
    """The shape of an algorithm's networks. The algorithm fills in what is left out."""

    hidden: tuple[Annotated[int, Field(ge=1, le=16_384)], ...] | None = Field(None, max_length=64)
    """The width of each hidden layer, after the encoder and the memory."""
    activation: Literal["tanh", "relu", "silu"] | None = None
    """The function after each hidden layer."""
    layer_norm: bool | None = None
    """Whether each hidden layer is standardised before its activation."""
    encoder: str | type | None = None
    """For images `nature`, `impala`, `small` or `flat`, by default from their size; or your own."""
    memory: Literal["gru", "lstm"] | None = None
    """A recurrent layer, for what one observation doesn't show."""
    memory_size: Annotated[int, Needs("memory")] = Field(64, ge=1, le=16_384)
    """Its width."""
    memory_steps: Annotated[int, Needs("memory")] = Field(16, ge=1, le=10_000)
    """The length of the sequences that it learns from."""

    @field_validator("encoder")
    @classmethod
    def _find_encoder(cls, value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, str) or value in IMAGE_ENCODERS:
            return value
        if found := find_part(value, info.context or ()):
            return found
        raise ValueError(
            f"there is no encoder {value!r}.{nearest(value, IMAGE_ENCODERS)} The encoders are: "
            f"{', '.join(IMAGE_ENCODERS)}. Pass your own class: parts=[{class_name(value)}]."
        )

    def over(self, usual: "Network") -> Self:
        """Return this network, with what it leaves out taken from `usual`."""
        return self.replace(**{key: getattr(usual, key) for key, x in self if x is None})

    @property
    def sequence_steps(self) -> int | None:
        return self.memory_steps if self.memory else None
