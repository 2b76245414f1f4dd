"""DNA as arrays: encoding, k-mers, shape and shuffles. Nothing here touches a file."""
