"""Learning with no boxes on deep features: co-segmentation finds the instances, and mosaics vary them."""
