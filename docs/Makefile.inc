# The manual keeps its layout, with the examples beside it, so that links between them work.
list_manual = cd $(srcdir) && ls README.md CHANGELOG.md CONTRIBUTING.md docs/*.md docs/*.svg && \
	find examples -name '*.[ch]' -o -name '*.cu' -o -name '*.f90' -o -name '*.py'

install-data-local:
	for file in $$($(list_manual)); do \
		$(MKDIR_P) "$(DESTDIR)$(docdir)/$$(dirname $$file)" && \
		$(INSTALL_DATA) $(srcdir)/$$file "$(DESTDIR)$(docdir)/$$file" || exit; \
	done

uninstall-local:
	for file in $$($(list_manual)); do rm -f "$(DESTDIR)$(docdir)/$$file"; done
