PREFIX ?= /usr/local
DIST ?= dist
RELEASE_NAME := cudnnwatch-$(VERSION)-linux-$(shell uname -m)
RELEASE_TREE := $(BUILD)/release/$(RELEASE_NAME)
PACK := tar --owner=0 --group=0 --mode=go=rX,a-s -cz
INSTALL_ROOT = $(DESTDIR)$(PREFIX)

# The loader's cache is what lets LD_PRELOAD find the shim by its bare name. Only root can renew
# it, and a staged install must leave it alone.
LDCONFIG ?= $(if $(DESTDIR)$(filter-out 0,$(shell id -u)),:,PATH="$$PATH:/sbin" ldconfig)

.PHONY: install uninstall release dist

install: all
	install -D -m 755 $(ANALYZER) "$(INSTALL_ROOT)/bin/cudnnwatch"
	install -D -m 755 $(SHIM) "$(INSTALL_ROOT)/lib/libcudnnwatch.so"
	install -D -m 644 packaging/cudnnwatch.1 "$(INSTALL_ROOT)/share/man/man1/cudnnwatch.1"
	install -D -m 644 packaging/cudnnwatch.bash "$(INSTALL_ROOT)/share/bash-completion/completions/cudnnwatch"
	install -D -m 644 README.md "$(INSTALL_ROOT)/share/doc/cudnnwatch/README.md"
	install -d "$(INSTALL_ROOT)/share/doc/cudnnwatch/docs"
	install -m 644 $(wildcard docs/*.*) "$(INSTALL_ROOT)/share/doc/cudnnwatch/docs"
	$(LDCONFIG)

uninstall:
	rm -f "$(INSTALL_ROOT)/bin/cudnnwatch" "$(INSTALL_ROOT)/lib/libcudnnwatch.so" \
		"$(INSTALL_ROOT)/share/man/man1/cudnnwatch.1" "$(INSTALL_ROOT)/share/bash-completion/completions/cudnnwatch"
	rm -rf "$(INSTALL_ROOT)/share/doc/cudnnwatch"
	$(LDCONFIG)

release:
	@rm -rf $(BUILD)/release && mkdir -p $(BUILD)/release
	packaging/release.sh $(RELEASE_TREE)

dist: release
	@mkdir -p "$(DIST)"
	$(PACK) -C $(BUILD)/release -f "$(DIST)/$(RELEASE_NAME).tar.gz" $(RELEASE_NAME)
	python3 packaging/wheel_backend.py $(RELEASE_TREE) "$(DIST)"
	@ls -1 "$(DIST)"/cudnnwatch-$(VERSION)-*
