"""Workers that are forked from a parent which has done their imports, and has not touched CUDA."""
