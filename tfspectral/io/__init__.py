"""Files: photos, cubes, measured spectra and camera curves."""
