"""GMM statistics of an unwrapped face's DCT patches, as one vector."""
