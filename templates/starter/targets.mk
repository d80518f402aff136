.PHONY: reports reports-check reports-diff

REF ?= HEAD

reports:
	rfreport build

reports-check:
	rfreport build --check

reports-diff:
	rfreport diff configs --against $(REF)
