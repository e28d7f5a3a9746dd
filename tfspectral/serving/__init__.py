"""SavedModel export, and the client of TensorFlow Serving."""
