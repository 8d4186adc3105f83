"""Following faces through a video. NumPy only: it is handed its align function."""
