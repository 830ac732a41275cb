cmakedir = $(libdir)/cmake/ndmove
cmake_DATA = ndmove-config.cmake ndmove-config-version.cmake
cmake_templates = cmake/ndmove-config.cmake.in cmake/ndmove-config-version.cmake.in
EXTRA_DIST += $(cmake_templates)
CLEANFILES += $(cmake_DATA)

# Not left to configure, whose directories still hold references to ${prefix}.
$(cmake_DATA): $(cmake_templates) Makefile
	$(AM_V_GEN)$(SED) -e 's|[@]libdir[@]|$(libdir)|' -e 's|[@]includedir[@]|$(includedir)|' \
		-e 's|[@]pkgdatadir[@]|$(pkgdatadir)|' \
		-e 's|[@]static_libs[@]|$(HWLOC_LIBS) $(CUDA_LIBS) $(OPENMP_CFLAGS) $(LIBS)|' \
		-e 's|[@]PACKAGE_VERSION[@]|$(PACKAGE_VERSION)|' $(srcdir)/cmake/$@.in >$@
