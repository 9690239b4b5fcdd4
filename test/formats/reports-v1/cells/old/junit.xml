<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="kubeproof" tests="4" failures="1" errors="0" skipped="2" time="22.062">
  <testsuite name="shop" tests="4" failures="1" errors="0" skipped="2" time="22.062">
    <testcase classname="shop" name="opens" time="0.000" file="shop.test.js"></testcase>
    <testcase classname="shop" name="meets a known bug" time="0.001" file="shop.test.js"><skipped type="known-bug" message="known bug kubernetes/kubernetes#1: a stale address; kubernetes/kubernetes#2 is listed as a known bug here, but did not occur"/><system-out>known bug kubernetes/kubernetes#1: a stale address
kubernetes/kubernetes#2 is listed as a known bug here, but did not occur</system-out></testcase>
    <testcase classname="shop" name="is skipped" time="0.000" file="shop.test.js"><skipped type="skipped" message="needs IPv6"/><system-out>needs IPv6</system-out></testcase>
    <testcase classname="shop" name="sells" time="22.061" file="shop.test.js"><failure type="Error" message="web is out of stock">Error: web is out of stock

  evidence: artifacts/cells/old/shop/sells
  trace: artifacts/cells/old/shop/sells/trace.html

- actual  + expected
  {
-   stock: 0
+   stock: 1
  }

at Context.&#60;anonymous&#62; (shop.test.js:17:25)</failure><system-out>evidence: shop/sells</system-out></testcase>
  </testsuite>
</testsuites>
