"""The ``scenebow`` command: a thin layer over the library."""
