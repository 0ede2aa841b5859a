"""Sizes and shapes of the structures in a mask, in world space and millimetres. What is undefined is NaN, never 0."""

from .anatomy import columns_of, measure_solids
from .mesh import Mesh, surface_of
from .solid import Solid, solids_in

__all__ = ["Mesh", "Solid", "columns_of", "measure_solids", "solids_in", "surface_of"]
