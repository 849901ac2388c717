"""Every use of a private torch name. When a torch upgrade breaks the kit, look here."""

DYNAMO = "torch._dynamo"
INDUCTOR = "torch._inductor"
