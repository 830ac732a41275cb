<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x0000000f" complete_cpuset="0x0000000f" nodeset="0x00000003" complete_nodeset="0x00000003" allowed_cpuset="0x0000000f" allowed_nodeset="0x00000003">
    <info name="Purpose" value="Two sockets with four GPUs each"/>
    <object type="Package" os_index="0" cpuset="0x00000003" complete_cpuset="0x00000003" nodeset="0x00000001" complete_nodeset="0x00000001">
      <object type="NUMANode" os_index="0" cpuset="0x00000003" complete_cpuset="0x00000003" nodeset="0x00000001" complete_nodeset="0x00000001"/>
      <object type="PU" os_index="0" cpuset="0x00000001" complete_cpuset="0x00000001" nodeset="0x00000001" complete_nodeset="0x00000001"/>
      <object type="PU" os_index="1" cpuset="0x00000002" complete_cpuset="0x00000002" nodeset="0x00000001" complete_nodeset="0x00000001"/>
      <object type="PCIDev" pci_busid="0000:10:00.0" pci_type="0302 [10de:2330] [10de:16c1] a1"/>
      <object type="PCIDev" pci_busid="0000:20:00.0" pci_type="0302 [10de:2330] [10de:16c1] a1"/>
      <object type="PCIDev" pci_busid="0000:30:00.0" pci_type="0302 [10de:2330] [10de:16c1] a1"/>
      <object type="PCIDev" pci_busid="0000:40:00.0" pci_type="0302 [10de:2330] [10de:16c1] a1"/>
    </object>
    <object type="Package" os_index="1" cpuset="0x0000000c" complete_cpuset="0x0000000c" nodeset="0x00000002" complete_nodeset="0x00000002">
      <object type="NUMANode" os_index="1" cpuset="0x0000000c" complete_cpuset="0x0000000c" nodeset="0x00000002" complete_nodeset="0x00000002"/>
      <object type="PU" os_index="2" cpuset="0x00000004" complete_cpuset="0x00000004" nodeset="0x00000002" complete_nodeset="0x00000002"/>
      <object type="PU" os_index="3" cpuset="0x00000008" complete_cpuset="0x00000008" nodeset="0x00000002" complete_nodeset="0x00000002"/>
      <object type="PCIDev" pci_busid="0000:50:00.0" pci_type="0302 [10de:2330] [10de:16c1] a1"/>
      <object type="PCIDev" pci_busid="0000:60:00.0" pci_type="0302 [10de:2330] [10de:16c1] a1"/>
      <object type="PCIDev" pci_busid="0000:70:00.0" pci_type="0302 [10de:2330] [10de:16c1] a1"/>
      <object type="PCIDev" pci_busid="0000:80:00.0" pci_type="0302 [10de:2330] [10de:16c1] a1"/>
    </object>
  </object>
</topology>
