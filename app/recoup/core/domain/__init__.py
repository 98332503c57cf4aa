"""What is spoken of: money, names, the packet and each message, declared once."""
