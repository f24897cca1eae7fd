"""What detectors see of an image: HOG or a network's features, behind one interface."""
