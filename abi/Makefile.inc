TESTS += abi/check.sh
EXTRA_DIST += abi/check.c abi/check.sh abi/describe abi/record.def

# The old record must hold first, so that a new one cannot hide a break.
.PHONY: abi-record
abi-record: libndmove.la
	$(LIBTOOL) --quiet --tag=CC --mode=link $(CC) $(AM_CFLAGS) $(CFLAGS) $(LDFLAGS) -I$(srcdir)/include \
		$(srcdir)/abi/check.c libndmove.la -o abi-check
	$(LIBTOOL) --quiet --mode=clean rm -f abi-check
	CC='$(CC)' $(srcdir)/abi/describe $(srcdir)/include >record.tmp
	mv record.tmp $(srcdir)/abi/record.def
