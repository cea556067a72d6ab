# The data model that the page's view is of, and the password of its user.
export ANN_PASSWORD=example
cat >shop.xsd <<'XSD'
<xsd:schema xmlns:xsd="http://www.w3.org/2001/XMLSchema">
  <xsd:element name="Product">
    <xsd:complexType>
      <xsd:sequence>
        <xsd:element name="Id" type="xsd:int"/>
        <xsd:element name="Name" type="xsd:string"/>
        <xsd:element name="Price" type="xsd:decimal"/>
        <xsd:element name="Family" type="xsd:string" minOccurs="0">
          <xsd:annotation><xsd:appinfo source="X_ForeignKey">Family/Id</xsd:appinfo></xsd:annotation>
        </xsd:element>
      </xsd:sequence>
    </xsd:complexType>
    <xsd:unique name="Product"><xsd:selector xpath="."/><xsd:field xpath="Id"/></xsd:unique>
  </xsd:element>
  <xsd:element name="Family">
    <xsd:complexType>
      <xsd:sequence>
        <xsd:element name="Id" type="xsd:string"/>
        <xsd:element name="Title" type="xsd:string"/>
      </xsd:sequence>
    </xsd:complexType>
    <xsd:unique name="Family"><xsd:selector xpath="."/><xsd:field xpath="Id"/></xsd:unique>
  </xsd:element>
</xsd:schema>
XSD
