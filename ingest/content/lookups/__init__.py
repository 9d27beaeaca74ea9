"""Ask reputation services, such as URIBL and Safe Browsing, about the links of stored tweets."""
