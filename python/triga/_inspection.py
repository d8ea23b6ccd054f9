"""The standard's inspection API."""

from triga import _triga
from triga._triga import Device, DType


class Info:
    """Describes the namespace's capabilities, devices and element types."""

    def capabilities(self) -> dict[str, bool | int]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> Device:
        return _triga.default_device()

    def devices(self) -> tuple[Device, ...]:
        """Opens and returns every device. `triga.devices` lists the devices without opening them."""
        return tuple(dict.fromkeys([self.default_device(), *(entry.open() for entry in _triga.devices())]))

    def default_dtypes(self, *, device: Device | str | None = None) -> dict[str, DType]:
        integer, real, complex_ = _resolve_device(device).default_dtypes
        return {"real floating": real, "complex floating": complex_, "integral": integer, "indexing": integer}

    def dtypes(
        self, *, device: Device | str | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        return {
            dtype.name: dtype for dtype in _resolve_device(device).dtypes if kind is None or _triga.isdtype(dtype, kind)
        }


def _resolve_device(device: Device | str | None) -> Device:
    return _triga.select(device) if isinstance(device, str) else device or _triga.default_device()


def __array_namespace_info__() -> Info:
    """Returns the namespace's inspection object."""
    return Info()
