"""From the name that a user gives to a model that scores: its file, backbone, text and memory."""
