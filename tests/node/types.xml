<?xml version="1.0" encoding="utf-8"?>
<!-- A PLC's own structures, loaded by both test servers. -->
<UANodeSet xmlns="http://opcfoundation.org/UA/2011/03/UANodeSet.xsd">
  <NamespaceUris><Uri>urn:example:types</Uri></NamespaceUris>
  <UADataType NodeId="ns=1;i=1" BrowseName="1:Tuning">
    <DisplayName>Tuning</DisplayName>
    <References>
      <Reference ReferenceType="i=45" IsForward="false">i=22</Reference>
      <Reference ReferenceType="i=38">ns=1;i=11</Reference>
    </References>
    <Definition Name="1:Tuning">
      <Field Name="Gain" DataType="i=10"/>
      <Field Name="Flags" DataType="i=5"/>
    </Definition>
  </UADataType>
  <UAObject NodeId="ns=1;i=11" BrowseName="Default Binary">
    <DisplayName>Default Binary</DisplayName>
    <References>
      <Reference ReferenceType="i=38" IsForward="false">ns=1;i=1</Reference>
      <Reference ReferenceType="i=40">i=76</Reference>
    </References>
  </UAObject>
  <UADataType NodeId="ns=1;i=2" BrowseName="1:Loop">
    <DisplayName>Loop</DisplayName>
    <References>
      <Reference ReferenceType="i=45" IsForward="false">i=22</Reference>
      <Reference ReferenceType="i=38">ns=1;i=12</Reference>
    </References>
    <Definition Name="1:Loop">
      <Field Name="Name" DataType="i=12"/>
      <Field Name="Target" DataType="i=11"/>
      <Field Name="Limits" DataType="i=4" ValueRank="1"/>
      <Field Name="Tuning" DataType="ns=1;i=1"/>
    </Definition>
  </UADataType>
  <UAObject NodeId="ns=1;i=12" BrowseName="Default Binary">
    <DisplayName>Default Binary</DisplayName>
    <References>
      <Reference ReferenceType="i=38" IsForward="false">ns=1;i=2</Reference>
      <Reference ReferenceType="i=40">i=76</Reference>
    </References>
  </UAObject>
</UANodeSet>
