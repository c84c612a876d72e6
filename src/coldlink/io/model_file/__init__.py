"""The parts of the model file, which `io.serialization` combines."""
