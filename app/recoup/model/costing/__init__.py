"""What model calls will cost, and what they did cost. Nothing here calls a model."""
