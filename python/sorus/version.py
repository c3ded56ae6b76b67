"""The version of MindSpore whose API Sorus offers."""

from sorus.aliases import API_LEVEL

__version__ = API_LEVEL
