"""The functions behind layers and losses."""
