"""Outlines to and from other programs: ImageJ's ROIs and QuPath's GeoJSON."""

IMAGEJ_SUFFIX, QUPATH_SUFFIX = ".zip", ".geojson"
GEOJSON_SUFFIXES = (QUPATH_SUFFIX, ".json")
OUTLINE_SUFFIXES = (".roi", IMAGEJ_SUFFIX, *GEOJSON_SUFFIXES, ".gz")
"""All that are read. QuPath can pack its GeoJSON as .zip or .gz."""
