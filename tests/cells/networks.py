"""Small Cells for the tests of Cell and the containers."""

from sorus import Parameter, nn


class Net(nn.Cell):
    def __init__(self, auto_prefix=True, **members):
        super().__init__(auto_prefix)
        for name, member in members.items():
            setattr(self, name, member)


class Scale(nn.Cell):
    def __init__(self, factor=2.0, name=None):
        super().__init__()
        self.w = Parameter([factor, factor], name)

    def construct(self, x, shift=0):
        return x * self.w + shift

    def extend_repr(self):
        return f"size={self.w.size}"


def names(cell):
    return [parameter.name for parameter in cell.get_parameters()]
