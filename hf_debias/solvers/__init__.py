"""The maths of fitting, as pure functions on tensors. Text, image and Trainer workflows share it."""
