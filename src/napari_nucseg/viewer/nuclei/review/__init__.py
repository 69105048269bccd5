"""The guided review in the window: on the canvas, in the Correct widget, and as a gallery."""
