"""Topics and plain aiokafka clients. Nothing here imports Faust."""
