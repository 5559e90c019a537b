"""NumPy with a GPU's manners: its arrays do not mix with the host's, and every transfer is counted."""

from functools import partial

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from resnet_cli.backends import ReferenceBackend


class DeviceArray(NDArrayOperatorsMixin):
    def __init__(self, device, values):
        self._device, self._values = device, values

    def __array__(self, *args, **kwargs):
        raise TypeError("a device array was used as a host array")

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        return self._device.call(getattr(ufunc, method), *args, **kwargs)

    def __getattr__(self, name):
        if name.startswith("_") or name in ("ctypes", "item", "tobytes", "tolist"):
            raise AttributeError(name)
        value = getattr(self._values, name)
        return partial(self._device.call, value) if callable(value) else self._device.wrapped(value)

    def __getitem__(self, index):
        return self._device.call(self._values.__getitem__, index)

    def __setitem__(self, index, value):
        self._device.call(self._values.__setitem__, index, value)

    def __len__(self):
        return len(self._values)

    def __bool__(self):
        return bool(self._device.asnumpy(self))


class Device:
    """Stands for the cupy module."""

    def __init__(self):
        self.uploads = self.downloads = 0
        self.add = partial(self.call, np.add)
        self.add.at = partial(self.call, np.add.at)

    def __getattr__(self, name):
        value = getattr(np, name)
        return partial(self.call, value) if callable(value) and not isinstance(value, type) else value

    def asarray(self, values, dtype=None):
        self.uploads += 1
        return self.wrapped(np.array(values, dtype))

    def asnumpy(self, array):
        self.downloads += 1
        return array._values.copy()

    def call(self, function, *args, **kwargs):
        return self.wrapped(function(*_bare(args), **{name: _bare(value) for name, value in kwargs.items()}))

    def wrapped(self, result):
        if isinstance(result, np.ndarray | np.generic):
            return DeviceArray(self, np.asarray(result))
        return type(result)(map(self.wrapped, result)) if isinstance(result, list | tuple) else result


def _bare(value):
    if isinstance(value, np.ndarray):
        raise TypeError("a host array was used on the device")
    if isinstance(value, list | tuple):
        return type(value)(map(_bare, value))
    return value._values if isinstance(value, DeviceArray) else value


class StandInBackend(ReferenceBackend):
    name = "stand-in"

    def __init__(self):
        super().__init__()
        self.xp = Device()

    def zeros(self, size):
        return self.xp.zeros(size, self.dtype)

    def assign(self, target, values):
        target[...] = self.xp.asarray(values, self.dtype)

    def to_host(self, array):
        return self.xp.asnumpy(array)
