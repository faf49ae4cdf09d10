name: napari-adaptels
display_name: Adaptels
categories: [Segmentation, Annotation, Image Processing]
contributions:
  commands:
    - id: napari-adaptels.superpixels
      title: Superpixels
      python_name: napari_adaptels._napari.superpixels.widget:SuperpixelsWidget
    - id: napari-adaptels.annotate
      title: Annotate
      python_name: napari_adaptels._napari.annotate:AnnotateWidget
    - id: napari-adaptels.tune
      title: Tune
      python_name: napari_adaptels._napari.tune:TuneWidget
    - id: napari-adaptels.sample_histology
      title: Histology sample
      python_name: napari_adaptels._napari.samples:histology
    - id: napari-adaptels.sample_astronaut
      title: Astronaut sample
      python_name: napari_adaptels._napari.samples:astronaut
    - id: napari-adaptels.sample_coins
      title: Coins sample
      python_name: napari_adaptels._napari.samples:coins
    - id: napari-adaptels.sample_nuclei
      title: Synthetic nuclei sample
      python_name: napari_adaptels._napari.samples:nuclei
    - id: napari-adaptels.sample_mitochondria
      title: Synthetic mitochondria sample
      python_name: napari_adaptels._napari.samples:mitochondria
    - id: napari-adaptels.read
      title: Open with calibration
      python_name: napari_adaptels._napari.files.reader:get_reader
    - id: napari-adaptels.write_labels
      title: Save calibrated labels
      python_name: napari_adaptels._napari.files.writers:write_labels
    - id: napari-adaptels.write_polygons
      title: Save labels as polygons
      python_name: napari_adaptels._napari.files.writers:write_polygons
    - id: napari-adaptels.write_table
      title: Save a region table
      python_name: napari_adaptels._napari.files.writers:write_table
    - id: napari-adaptels.write_with_image
      title: Save an overlay or a table with intensities
      python_name: napari_adaptels._napari.files.writers:write_with_image
    - id: napari-adaptels.write_shapes
      title: Save shapes as polygons
      python_name: napari_adaptels._napari.files.writers:write_shapes
  readers:
    - command: napari-adaptels.read
      accepts_directories: true
      filename_patterns: [
        "*.tif", "*.tiff", "*.btf", "*.svs", "*.ndpi", "*.scn", "*.bif", "*.qptiff", "*.zarr",
        "*.nii", "*.nii.gz", "*.mrc", "*.mrcs", "*.map", "*.rec", "*.nrrd", "*.nhdr", "*.mha",
        "*.mhd", "*.dcm", "*.dicom", "*.ima", "*.h5", "*.hdf5", "*.hdf", "*.ims", "*.czi", "*.lif",
        "*.nd2", "*.png", "*.jpg", "*.jpeg", "*.mp4", "*.tf2", "*.tf8", "*.lsm", "*.st", "*.ali",
      ]
  writers:
    - command: napari-adaptels.write_labels
      display_name: calibrated labels
      layer_types: [labels]
      filename_extensions: [.tif, .tiff, .ome.tif, .zarr, .nii.gz, .nii, .mrc, .nrrd, .h5, .png]
    - command: napari-adaptels.write_polygons
      display_name: polygons for QuPath or ImageJ
      layer_types: [labels]
      filename_extensions: [.geojson, .zip]
    - command: napari-adaptels.write_table
      display_name: region table
      layer_types: [labels]
      filename_extensions: [.csv]
    - command: napari-adaptels.write_with_image
      display_name: overlay or region table
      layer_types: [image, labels]
      filename_extensions: [.png, .jpg, .tif, .csv]
    - command: napari-adaptels.write_shapes
      display_name: polygons for QuPath or ImageJ
      layer_types: [shapes]
      filename_extensions: [.geojson, .zip]
  widgets:
    - command: napari-adaptels.superpixels
      display_name: Superpixels
    - command: napari-adaptels.annotate
      display_name: Annotate
    - command: napari-adaptels.tune
      display_name: Tune
  sample_data:
    - command: napari-adaptels.sample_histology
      key: histology
      display_name: Histology (2D, colour)
    - command: napari-adaptels.sample_astronaut
      key: astronaut
      display_name: Astronaut (2D, colour)
    - command: napari-adaptels.sample_coins
      key: coins
      display_name: Coins (2D, grey)
    - command: napari-adaptels.sample_nuclei
      key: nuclei
      display_name: Synthetic nuclei (3D, with truth)
    - command: napari-adaptels.sample_mitochondria
      key: mitochondria
      display_name: Synthetic mitochondria (3D)
