"""Real Apache Kafka on loopback, for the demo, the tests and development."""
