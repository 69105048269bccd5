name: napari-nucseg
display_name: NucSeg
contributions: {}
