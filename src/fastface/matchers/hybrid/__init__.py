"""The default matcher: a free-parts GMM fused with small convolutional networks."""
