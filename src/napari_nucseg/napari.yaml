name: napari-nucseg
display_name: NucSeg
categories: [Segmentation, Measurement, Annotation, IO]
contributions:
  commands:
    - id: napari-nucseg.segment
      title: Segment nuclei
      python_name: napari_nucseg.viewer.nuclei.segment_widget:SegmentWidget
    - id: napari-nucseg.correct
      title: Correct and save
      python_name: napari_nucseg.viewer.widgets.correct_widget:CorrectWidget
    - id: napari-nucseg.measure
      title: Measure
      python_name: napari_nucseg.viewer.nuclei.measure_widget:MeasureWidget
    - id: napari-nucseg.evaluate
      title: Evaluate
      python_name: napari_nucseg.viewer.nuclei.evaluate_widget:EvaluateWidget
    - id: napari-nucseg.batch
      title: Batch
      python_name: napari_nucseg.viewer.widgets.batch_widget:BatchWidget
    - id: napari-nucseg.study
      title: Study
      python_name: napari_nucseg.viewer.study.widget:StudyWidget
    - id: napari-nucseg.scm
      title: Find all candidates
      python_name: napari_nucseg.viewer.nuclei.operations:ScmWidget
    - id: napari-nucseg.ann
      title: Filter labels
      python_name: napari_nucseg.viewer.nuclei.operations:AnnWidget
    - id: napari-nucseg.read
      title: Open a stack or a saved analysis
      python_name: napari_nucseg.viewer.readers:get_reader
    - id: napari-nucseg.read_outlines
      title: Open ImageJ ROIs or QuPath GeoJSON as labels
      python_name: napari_nucseg.viewer.readers:get_outline_reader
    - id: napari-nucseg.write_imagej
      title: Save labels as an ImageJ ROI set
      python_name: napari_nucseg.viewer.writers:write_outline_layer
    - id: napari-nucseg.write_qupath
      title: Save labels as QuPath GeoJSON
      python_name: napari_nucseg.viewer.writers:write_outline_layer
    - id: napari-nucseg.change_axes
      title: Say what the axes are
      python_name: napari_nucseg.viewer.opening:change_axes
    - id: napari-nucseg.write_analysis
      title: Save the analysis
      python_name: napari_nucseg.viewer.writers:write_analysis
    - id: napari-nucseg.write_tiff
      title: Save labels as OME-TIFF
      python_name: napari_nucseg.viewer.writers:write_label_layer
    - id: napari-nucseg.write_zarr
      title: Save labels as OME-Zarr
      python_name: napari_nucseg.viewer.writers:write_label_layer
    - id: napari-nucseg.simulated_stack
      title: Simulated epithelium
      python_name: napari_nucseg.viewer.samples:simulated_stack
    - id: napari-nucseg.simulated_volume
      title: Simulated tissue in 3-D
      python_name: napari_nucseg.viewer.samples:simulated_volume
    - id: napari-nucseg.simulated_stain
      title: Simulated stained tissue
      python_name: napari_nucseg.viewer.samples:simulated_stain
    - id: napari-nucseg.image_model
      title: Image model of Harris et al.
      python_name: napari_nucseg.viewer.samples:image_model
    - id: napari-nucseg.real_stack
      title: Porcine mucosa
      python_name: napari_nucseg.viewer.samples:real_stack
    - id: napari-nucseg.hippocampus
      title: Hippocampus
      python_name: napari_nucseg.viewer.hippocampus.widget:HippocampusWidget
    - id: napari-nucseg.measure_hippocampus
      title: Measure hippocampus
      python_name: napari_nucseg.viewer.hippocampus.measure_widget:MeasureSectionsWidget
    - id: napari-nucseg.localize_hippocampus
      title: "Hippocampus, step 1: locate"
      python_name: napari_nucseg.viewer.hippocampus.operations:localize
    - id: napari-nucseg.segment_hippocampus
      title: "Hippocampus, step 2: outline"
      python_name: napari_nucseg.viewer.hippocampus.operations:segment
    - id: napari-nucseg.expand_hippocampus
      title: "Hippocampus, step 3: extend"
      python_name: napari_nucseg.viewer.hippocampus.operations:expand
    - id: napari-nucseg.synthetic_section
      title: Synthetic hippocampus
      python_name: napari_nucseg.viewer.hippocampus.layer:synthetic_sample
    - id: napari-nucseg.coronal_series
      title: Coronal series
      python_name: napari_nucseg.viewer.hippocampus.layer:coronal_sample
  widgets:
    - {command: napari-nucseg.segment, display_name: Segment nuclei, tabify: true}
    - {command: napari-nucseg.correct, display_name: Correct and save, tabify: true}
    - {command: napari-nucseg.measure, display_name: Measure, tabify: true}
    - {command: napari-nucseg.evaluate, display_name: Evaluate, tabify: true}
    - {command: napari-nucseg.batch, display_name: Batch, tabify: true}
    - {command: napari-nucseg.study, display_name: Study, tabify: true}
    - {command: napari-nucseg.scm, display_name: Find all candidates, tabify: true}
    - {command: napari-nucseg.ann, display_name: Filter labels, tabify: true}
    - {command: napari-nucseg.hippocampus, display_name: Hippocampus, tabify: true}
    - {command: napari-nucseg.measure_hippocampus, display_name: Measure hippocampus, tabify: true}
  menus:
    napari/layers/segment:
      - command: napari-nucseg.segment
      - command: napari-nucseg.scm
      - command: napari-nucseg.ann
      - command: napari-nucseg.batch
      - command: napari-nucseg.hippocampus
      - command: napari-nucseg.localize_hippocampus
      - command: napari-nucseg.segment_hippocampus
      - command: napari-nucseg.expand_hippocampus
    napari/layers/data:
      - command: napari-nucseg.change_axes
    napari/layers/annotate:
      - command: napari-nucseg.correct
    napari/layers/measure:
      - command: napari-nucseg.measure
      - command: napari-nucseg.measure_hippocampus
      - command: napari-nucseg.evaluate
      - command: napari-nucseg.study
  readers:
    - command: napari-nucseg.read
      accepts_directories: true
      filename_patterns:
        ["*.nucseg", "*.tif", "*.tiff", "*.btf", "*.tf8", "*.lsm", "*.stk", "*.svs", "*.ndpi",
         "*.png", "*.bmp", "*.jpg", "*.jpeg", "*.zarr", "*.zarr.zip", "*.czi", "*.nd2", "*.lif"]
    - command: napari-nucseg.read_outlines
      filename_patterns: ["*.roi", "*.zip", "*.geojson", "*.geojson.gz"]
  writers:
    - command: napari-nucseg.write_analysis
      display_name: analysis
      layer_types: [labels+, image*]
      filename_extensions: [.nucseg]
    - command: napari-nucseg.write_tiff
      display_name: OME-TIFF
      layer_types: [labels]
      filename_extensions: [.tif, .tiff]
    - command: napari-nucseg.write_zarr
      display_name: OME-Zarr
      layer_types: [labels]
      filename_extensions: [.zarr]
    - command: napari-nucseg.write_imagej
      display_name: ImageJ ROI set
      layer_types: [labels]
      filename_extensions: [.zip]
    - command: napari-nucseg.write_qupath
      display_name: QuPath GeoJSON
      layer_types: [labels]
      filename_extensions: [.geojson]
  sample_data:
    - {key: epithelium, display_name: Simulated epithelium (stack), command: napari-nucseg.simulated_stack}
    - {key: volume, display_name: Simulated tissue (3-D with two channels), command: napari-nucseg.simulated_volume}
    - {key: stain, display_name: Simulated stained tissue (haematoxylin and DAB), command: napari-nucseg.simulated_stain}
    - {key: image_model, display_name: Image model of Harris et al., command: napari-nucseg.image_model}
    - {key: mucosa, display_name: Porcine mucosa (download), command: napari-nucseg.real_stack}
    - {key: section, display_name: Simulated sagittal hippocampus, command: napari-nucseg.synthetic_section}
    - {key: coronal, display_name: Simulated coronal series, command: napari-nucseg.coronal_series}
