"""The files of other tools that hold weights and graphs. Each loads its library on first use."""
