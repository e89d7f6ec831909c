"""Every interface that users call, on three sizes of input, beside its fastest peer."""
