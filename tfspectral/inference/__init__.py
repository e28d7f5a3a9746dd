"""From a photo to spectra: exposure, tiling and the self-ensemble."""
