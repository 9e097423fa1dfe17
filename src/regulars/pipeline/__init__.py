"""The stages of a build, and the snapshot that they publish."""
