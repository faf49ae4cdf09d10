"""Files in napari: the reader, the writers and the Files panel."""
