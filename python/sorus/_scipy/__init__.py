"""SciPy's interface on tensors. The alias table offers this package as `sorus.scipy`."""
