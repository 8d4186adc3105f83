"""The SDK: each call is described once, and sent by a blocking or an asynchronous client."""
