"""A tablet recipe in words."""

from models.part.description import describe

__all__ = ["describe"]
