"""What `streamnb evaluate` measures, prints and draws."""
