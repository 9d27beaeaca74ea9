"""This package asks reputation services, such as URIBL and Safe Browsing, about the links of stored tweets."""
