"""Training on folders of images, and running a model over them."""
